/* `embedded LIBRARY ARGUMENTS...` runs Python from a library that it loads late. */
#include <dlfcn.h>

int main(int count, char **words) {
    int (*run)(int, char **) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
    words[1] = "/usr/bin/python3";
    return run(count - 1, words + 1);
}
