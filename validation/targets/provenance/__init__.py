"""Find out which files a target used, so that results name the code that they are of."""
