"""What all compiled code stands on: decorators, linear algebra, random numbers, caches."""
