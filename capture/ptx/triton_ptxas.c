#include "capture/ptx/triton_ptxas.h"

#include "base/file.h"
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
#define PACKAGES "-packages" /* site- or dist- */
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
    if (!major)
        return 0;
    major += strlen(RELEASE);
    const char *dot = memchr(major, '.', (size_t)(end - major));
    if (!dot)
        return 0;
    uint32_t minor = kt_ptx_number((struct kt_ptx_text){dot + 1, end});
    return kt_ptx_number((struct kt_ptx_text){major, dot}) * 10 + minor;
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

/* Each adds the variable that names one of Triton's two assemblers, and then the wheel's own. A
 * place that is NULL, and so is not taken, is simply not there. */
static void add_classic_places(kt_strings *places)
{
    kt_strings_take(places, named_in("TRITON_PTXAS_PATH"));
    kt_strings_take(places, in_package(TRITON_LIBRARY, "/backends/nvidia/bin/ptxas"));
}

static void add_blackwell_places(kt_strings *places)
{
    kt_strings_take(places, named_in("TRITON_PTXAS_BLACKWELL_PATH"));
    kt_strings_take(places, in_package(TRITON_LIBRARY, "/backends/nvidia/bin/ptxas-blackwell"));
}

/* In order of preference. Triton uses ptxas-blackwell from sm_100 on, and since 3.9 from sm_90 on.
 * torch.compile gives Triton a ptxas of its own, but says so only when it has to compile. */
static void list_places(kt_strings *places, uint32_t sm)
{
    struct kt_error ignored;
    if (sm >= FIRST_BLACKWELL) {
        add_blackwell_places(places);
        add_classic_places(places);
    } else {
        add_classic_places(places);
        add_blackwell_places(places);
    }
    kt_strings_take(places, in_package(TORCH_LIBRARY, "/bin/ptxas"));
    kt_strings_take(places, kt_tool_find("ptxas", &ignored));
}

/* The first of the cubin's release, or failing that the first that can be run; or NULL. */
static const char *choose_place(const kt_strings *places, uint32_t release)
{
    const char *first = NULL;
    kt_array_each (place, places) {
        if (access(*place, X_OK) != 0)
            continue;
        if (release_of_ptxas(*place) == release)
            return *place;
        if (!first)
            first = *place;
    }
    return first;
}

static void add_wheel_places(kt_strings *places, const char *packages, size_t length)
{
    static const char *const files[] = {"nvidia/cu13/bin/ptxas", "nvidia/cuda_nvcc/bin/ptxas"};
    for (size_t i = 0; i < KT_COUNT(files); i++)
        kt_strings_take(places, kt_text_format("%.*s/%s", (int)length, packages, files[i]));
}

/* Lists where NVIDIA's wheels would have ptxas, in the Python environment of a loaded library. */
static int visit_environment(struct dl_phdr_info *object, size_t size, void *places)
{
    const char *packages = strstr(object->dlpi_name, PACKAGES "/");
    (void)size;
    if (packages)
        add_wheel_places(places, object->dlpi_name,
                         (size_t)(packages - object->dlpi_name) + strlen(PACKAGES));
    return 0;
}

/* The same for packages that were installed with --target. */
static void visit_python_path(kt_strings *places)
{
    for (const char *path = getenv("PYTHONPATH"); path && *path; path += strspn(path, ":")) {
        size_t length = strcspn(path, ":");
        if (length)
            add_wheel_places(places, path, length);
        path += length;
    }
}

char *kt_wheel_find_ptxas(struct kt_image cubin)
{
    kt_strings places = {0};
    visit_python_path(&places);
    dl_iterate_phdr(visit_environment, &places);
    uint32_t release = release_of_cubin(cubin);
    const char *chosen = choose_place(&places, release);
    char *path = chosen && release_of_ptxas(chosen) == release ? strdup(chosen) : NULL;
    kt_strings_free(&places);
    return path;
}

char *kt_triton_find_ptxas(struct kt_image cubin, uint32_t sm)
{
    kt_strings places = {0};
    list_places(&places, sm);
    const char *chosen = choose_place(&places, release_of_cubin(cubin));
    char *path = chosen ? strdup(chosen) : NULL;
    kt_strings_free(&places);
    return path;
}
