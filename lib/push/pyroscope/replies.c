#include "lib/push/pyroscope/replies.h"

static enum push_outcome judge_push(const struct push_answer *answer)
{
    long status = answer->status;

    /* A sign-in page is not Pyroscope, and neither is a complaint that the URL should be https. */
    if (status / 100 == 2)
        return answer->is_web_page ? PUSH_FAILED : PUSH_ACCEPTED;
    if (status == 400)
        return strstr(answer->body, " HTTPS ") ? PUSH_FAILED : PUSH_REJECTED;

    /* Unlike the limit on rate, this one lasts for as long as the other series are active. */
    if (status == 429 && strstr(answer->body, "active series limit exceeded"))
        return PUSH_REJECTED;

    /* Others, such as 401 and 404, are about our settings, and the data can wait for those. */
    return status == 413 || status == 422 ? PUSH_REJECTED : PUSH_FAILED;
}

/* With 400 and 429 the server keeps the rest of a request. The others leave the outcome unknown. */
static enum push_remains find_remains(const struct push_answer *answer)
{
    long status = answer->status;

    if (status == 400 || status == 429)
        return PUSH_KEPT_OTHERS;
    if (status == 0 ? answer->was_sent : status == 408 || status >= 499)
        return PUSH_KEPT_ANY;
    return PUSH_KEPT_NOTHING;
}

/* The server answers 500 to a profile that it cannot parse, but also while its storage is away. */
static bool may_be_unparsable(const struct push_answer *answer)
{
    static const char *const outages[] = {"rpc error", "unavailable", "live replicas required",
                                          "empty ring", "unhealthy instances"};

    for (size_t i = 0; i < ARRAY_SIZE(outages); i++) {
        if (strcasestr(answer->words, outages[i]))
            return false;
    }
    return answer->status == 500;
}

void replies_classify_push(struct push_answer *answer)
{
    answer->outcome = judge_push(answer);
    answer->remains = find_remains(answer);
    answer->may_be_fault_of_part = may_be_unparsable(answer);
    answer->calls_for_halving =
        answer->status == 429 || answer->status == 504 || answer->has_timed_out;
}

/* A server in trouble may answer later. A gateway that has no such route for us never will. */
void replies_classify_query(struct push_answer *answer)
{
    long status = answer->status;

    if (status == 200 && json_is_object(answer->reply))
        answer->outcome = PUSH_ACCEPTED;
    else if (!answer->is_whole || status == 408 || status == 429 ||
             (status >= 499 && status != 501))
        answer->outcome = PUSH_FAILED;
    else
        answer->outcome = PUSH_REJECTED;
}

bool replies_blame(const char *words, const struct push_part *part)
{
    AUTO_FREE char *label = memory_format("service_name=\"%s\"", part->service);

    return strstr(words, label);
}
