#include "lib/push/answer.h"

#include <stdio.h>

struct push_answer push_answer_make(enum push_outcome outcome, const char *message)
{
    struct push_answer answer = {outcome, .body = "", .words = ""};

    snprintf(answer.message, sizeof(answer.message), "%s", message);
    return answer;
}
