"""One process's share of a crawl. Only the link's threads run outside the event loop."""
