"""Values for SCHEDULER_QUEUE_CLASS. Each names an order among requests of equal priority."""


class PriorityQueue:
    """As Scrapy's own settings say: by default the newest first, then start requests in turn."""


class FifoQueue:
    """The oldest first."""


class LifoQueue:
    """The newest first."""


SpiderPriorityQueue = PriorityQueue
SpiderQueue = FifoQueue
SpiderStack = LifoQueue
