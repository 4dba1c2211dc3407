/*
 * The hooks of C++'s new and delete. jemalloc, tcmalloc and mimalloc have their own, which do not
 * call malloc. The hooks stand in for those and for the C++ library's.
 *
 * A program may replace some of the operators, and the others must then call its own. In such a
 * program the hooks only forward, and a block is seen if it comes from malloc. In a program that
 * starts with no operators, the hooks are withdrawn, since a plug-in may bring its own.
 */
#pragma once

/* Decides which to do, for next_find. */
void operators_prepare(void);
