"""Public data sets, and users' tables and images, as labelled rows."""
