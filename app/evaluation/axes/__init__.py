"""What the compiler can prove about each dimension of an integer or pointer tensor, and why not more.

Triton widens an access only as far as it can prove runs of consecutive addresses (contiguity), their
alignment (divisibility) and runs of equal mask bits (constancy). This package proves the same three
things, and keeps with each figure the arguments, constants or ops that held it down.
"""
