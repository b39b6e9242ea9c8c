"""The network, its heads and their training: all of PIXEL that needs Paddle."""

import ernie_vil.nn  # noqa: F401  (starts Paddle with tuned settings)
