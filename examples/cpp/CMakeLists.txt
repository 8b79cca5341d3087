cmake_minimum_required(VERSION 3.16)
project(tickline_cpp_example CXX)

find_package(tickline 0.1 REQUIRED)
find_package(GTest REQUIRED)

add_executable(lease_test lease_test.cpp)
target_compile_features(lease_test PRIVATE cxx_std_17)
target_link_libraries(lease_test PRIVATE tickline::tickline GTest::gtest_main)

enable_testing()
add_test(NAME lease_test COMMAND lease_test)
