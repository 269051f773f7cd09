"""Graph algorithms on sparse arrays whose entry ``[i, j]`` stands for ``i -> j``."""
