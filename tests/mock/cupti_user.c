/* A library that stands for a profiler, and with -DCUPTI for the CUPTI that it was linked with. */
#include <stdio.h>

__attribute__((visibility("default"))) int cuptiSubscribe(const char *a, const char *b,
                                                          const char *c);

#ifdef CUPTI
int cuptiSubscribe(const char *a, const char *b, const char *c)
{
    printf("%s%s%s", a, b, c);
    return 7;
}
#else
__attribute__((constructor)) static void subscribe(void)
{
    printf("%d\n", cuptiSubscribe("a", "b", "c"));
}
#endif
