"""Public sources and users' tables, as one kind of thing. A source's module has `read`."""
