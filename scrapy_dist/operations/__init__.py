"""What an operator can see of a crawl and do to it. The command line and the dashboard share this.

Results are dataclasses with credentials already masked. Their text is still crawled text, which
the caller must keep from acting as markup. A refusal is a `DistError`. Every call blocks.
"""
