"""The two pages for people: what this endpoint is, and consent."""
