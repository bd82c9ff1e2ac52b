#include "formats/json_notices.h"

#include "analyze/findings/notices.h"

bool kt_json_put_notices(struct kt_json_writer *json, const struct kt_trace *trace,
                         struct kt_error *error)
{
    kt_strings notices = {0};
    bool listed = kt_notices(trace, &notices, error);
    kt_json_open_array(json, "notices");
    kt_array_each (notice, &notices)
        kt_json_put_string(json, NULL, *notice);
    kt_json_close_array(json);
    kt_strings_free(&notices);
    return listed;
}
