// Prints the nanoseconds that Abseil's pauses take, and then those of a program's own like sleep.
#include <absl/base/internal/sysinfo.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/clock.h>

#include <chrono>
#include <cstdio>

namespace absl {
ABSL_NAMESPACE_BEGIN
namespace synchronization_internal {
// What a mutex calls between tries.
int MutexDelay(int32_t tries, int mode);
}  // namespace synchronization_internal
ABSL_NAMESPACE_END
}  // namespace absl

int main() {
    auto say_elapsed = [start = std::chrono::steady_clock::now()] {
        std::printf("%ld\n", (std::chrono::steady_clock::now() - start).count());
    };
    double hertz = absl::base_internal::NominalCPUFrequency();
    for (int round = 0, tries = 0; round < 20000; round++) {
        tries = absl::synchronization_internal::MutexDelay(tries, 1);
    }
    say_elapsed();
    absl::SleepFor(absl::Milliseconds(1));
    say_elapsed();
    return hertz > 1e8 && hertz < 1e11 ? 0 : 1;
}
