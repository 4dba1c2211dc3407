/*
 * Keeps the heap as it was just before the process began to exit. Destructors and CPython then free
 * most of it, which would hide every leak. Only a thread that is inside the gate uses this.
 */
#pragma once

void parting_note(void);

/* Call after each sample. A program may shut an interpreter down and then carry on. */
void parting_review(void);
