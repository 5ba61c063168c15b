"""Follow up a failure: repeat it, shrink it, and find the conditions under which it happens."""
