/* Records a launch: its thread, its call path and its time. It runs on the launching thread. */
#pragma once

#include "shim/gpu/thread.h"

/* Takes the thread's call path. Follow it with launch_send. */
void launch_describe(struct thread *thread, uint32_t flags);

/* One launch may be sent again, under another id that its work might come with. */
void launch_send(struct thread *thread, uint32_t correlation);
