// Waits an hour in the named way, and prints the nanoseconds that passed.
#include <chrono>
#include <condition_variable>
#include <future>
#include <iostream>
#include <string>

using namespace std::chrono;

int main(int, char **arguments) {
    const std::string way = arguments[1];
    const auto steady = steady_clock::now();
    const auto wall = system_clock::now();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::promise<void> never;
    if (way == "wait_for") {
        std::condition_variable().wait_for(lock, 1h);
    } else if (way == "wait_until") {
        std::condition_variable().wait_until(lock, wall + 1h);
    } else if (way == "future") {
        never.get_future().wait_for(1h);
    }
    std::cout << (steady_clock::now() - steady).count() << ' '
              << (system_clock::now() - wall).count() << '\n';
}
