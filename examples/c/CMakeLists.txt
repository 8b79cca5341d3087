cmake_minimum_required(VERSION 3.16)
project(tickline_c_examples C)

find_package(tickline 0.1 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)

add_executable(epoll epoll.c)
target_link_libraries(epoll PRIVATE tickline::tickline)

add_executable(libuv libuv.c)
target_link_libraries(libuv PRIVATE tickline::static PkgConfig::uv)
