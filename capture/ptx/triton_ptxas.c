#include "capture/ptx/triton_ptxas.h"

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "base/tool.h"
#include "capture/ptx/lexer.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define TRITON_LIBRARY "/_C/libtriton.so"
#define TORCH_LIBRARY "/lib/libc10.so"
#define RELEASE "Cuda compilation tools, release "

enum {
    FIRST_BLACKWELL = 100,
    MAX_SECONDS = 30
};

struct package_search {
    const char *library, *file;
    char *path;
};

static int visit_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct package_search *search = argument;
    (void)size;
    if (!kt_text_ends_with(object->dlpi_name, search->library))
        return 0;
    search->path =
        kt_text_format("%.*s%s", (int)(strlen(object->dlpi_name) - strlen(search->library)),
                       object->dlpi_name, search->file);
    return 1;
}

/* The path of a file in the Python package whose library is loaded, or NULL. */
static char *in_package(const char *library, const char *file)
{
    struct package_search search = {library, file, NULL};
    dl_iterate_phdr(visit_library, &search);
    return search.path;
}

bool kt_triton_is_loaded(void)
{
    char *package = in_package(TRITON_LIBRARY, "");
    bool is_loaded = package;
    free(package);
    return is_loaded;
}

/* As 128 for 12.8; 0 if the bytes name none. */
static uint32_t release_in(const void *bytes, size_t size)
{
    const char *end = (const char *)bytes + size;
    const char *major = memmem(bytes, size, RELEASE, strlen(RELEASE));
    const char *dot = major ? memchr(major, '.', (size_t)(end - major)) : NULL;
    return dot ? kt_ptx_number((struct kt_ptx_text){major + strlen(RELEASE), dot}) * 10 +
                     kt_ptx_number((struct kt_ptx_text){dot + 1, end})
               : 0;
}

/* Older cubins have no note of their tools, and keep the release as their ELF version. */
static uint32_t release_of_cubin(struct kt_image cubin)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, cubin.bytes, KT_MIN(cubin.size, sizeof header));
    uint32_t noted = release_in(cubin.bytes, cubin.size);
    return noted ? noted : header.e_version;
}

static uint32_t release_of_ptxas(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct kt_map release_by_path;
    pthread_mutex_lock(&lock);
    uint32_t release = kt_map_get(&release_by_path, kt_hash_text(path, 0));
    if (release == KT_NONE) {
        struct kt_tool_result result = {0};
        struct kt_error ignored;
        kt_tool_run((const char *const[]){path, "--version", NULL}, MAX_SECONDS, &result, &ignored);
        release = release_in(kt_buffer_text(&result.out), result.out.size);
        kt_tool_result_free(&result);
        kt_map_set(&release_by_path, kt_hash_text(path, 0), release);
    }
    pthread_mutex_unlock(&lock);
    return release;
}

static char *named_in(const char *variable)
{
    const char *path = getenv(variable);
    return path ? strdup(path) : NULL;
}

/* torch.compile gives Triton a ptxas of its own, but says so only when it has to compile. So the
 * cubin's release decides, and failing that, Triton's order of preference. */
char *kt_triton_find_ptxas(struct kt_image cubin, uint32_t sm)
{
    struct kt_error ignored;
    bool is_new = sm >= FIRST_BLACKWELL;
    char *const places[] = {
        is_new ? named_in("TRITON_PTXAS_BLACKWELL_PATH") : NULL,
        is_new ? in_package(TRITON_LIBRARY, "/backends/nvidia/bin/ptxas-blackwell") : NULL,
        named_in("TRITON_PTXAS_PATH"),
        in_package(TRITON_LIBRARY, "/backends/nvidia/bin/ptxas"),
        in_package(TORCH_LIBRARY, "/bin/ptxas"),
        kt_tool_find("ptxas", &ignored)};
    uint32_t release = release_of_cubin(cubin);
    char *first = NULL, *found = NULL;
    for (size_t i = 0; !found && i < KT_COUNT(places); i++) {
        if (!places[i] || access(places[i], X_OK) != 0)
            continue;
        first = first ? first : places[i];
        found = release_of_ptxas(places[i]) == release ? places[i] : NULL;
    }
    found = found ? found : first;
    for (size_t i = 0; i < KT_COUNT(places); i++)
        if (places[i] != found)
            free(places[i]);
    return found;
}
