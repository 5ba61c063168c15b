"""Define an operator, and work out what one of its cases means. The built-in ones are here too."""
