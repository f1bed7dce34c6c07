"""Reading users' tables, as people really save them."""
