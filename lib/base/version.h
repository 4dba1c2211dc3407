/* The version that every program reports. */
#pragma once

#define SMOLDER_VERSION "0.1.0"
