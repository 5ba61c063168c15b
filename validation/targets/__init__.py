"""What gets checked: a user's functions, the built-in libraries, or padcheck itself."""
