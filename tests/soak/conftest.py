"""The fixtures of the end-to-end tests, and their refusal to run outside a PID namespace."""
from e2e.conftest import *  # noqa: F401,F403
