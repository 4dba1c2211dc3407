/* What profiles call Python's frames and losses. lib/runtime/terms.h explains the lists. */
#pragma once

#define PROFILE_PYTHON_MODULE "[python]"

#define PYTHON_TERMS(X) \
    X(PYTHON, "python", PROFILE_PYTHON_MODULE, "[no Python frames]", "?(lib)python[0-9]*")

#define PYTHON_CHAIN_LOSSES(X) \
    X(PYTHON_TOO_DEEP, TRUNCATED, "Python stack too deep") \
    X(PYTHON_CUT_SHORT, TRUNCATED, "unreadable Python frame")

#define PYTHON_OTHER_LOSSES(X) \
    X(PYTHON_AMBIGUOUS, TRUNCATED, "ambiguous Python thread") \
    X(PYTHON_UNKNOWN, INCIDENT, "unknown Python version") \
    X(PYTHON_UNREADABLE, INCIDENT, "Python stack not read") \
    X(PYTHON_UNNAMED, INCIDENT, "Python name not read")
