# The weir program.
