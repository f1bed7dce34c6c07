"""Whether two methods really differ."""
