"""`tritonscope capture`. `hook` and `startup` run in the user's Python, and import nothing of the product."""
