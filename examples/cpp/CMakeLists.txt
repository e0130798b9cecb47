cmake_minimum_required(VERSION 3.22)
project(detect LANGUAGES CXX)

find_package(npuio 0.1 REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE npuio::npuio)
