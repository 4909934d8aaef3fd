import os
import warnings

# Deprecations that are blamed on our code are errors. Those of the spiders under test are not.
warnings.filterwarnings("error", module="scrapy_dist")

BOT_NAME = "tests"
SPIDER_MODULES = ["tests.project.spiders"]
ADDONS = {} if os.environ.get("PLAIN") else {"scrapy_dist.Addon": 100}
USER_AGENT = os.environ.get("WORKER_NAME", "test")
LOG_LEVEL = "INFO"
FEED_MODE = "append"
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

if os.environ.get("TEST_REDIS") == "partitions":
    DIST_PARTITIONS = 5
if os.environ.get("TEST_REACTOR") == "none":
    TWISTED_REACTOR_ENABLED = False
elif os.environ.get("TEST_REACTOR"):
    TWISTED_REACTOR = os.environ["TEST_REACTOR"]
