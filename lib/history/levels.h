/* The sizes in which the past is kept. */
#pragma once
