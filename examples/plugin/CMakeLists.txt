cmake_minimum_required(VERSION 3.25)
project(BlankColumns LANGUAGES CXX)

find_package(Tamp 0.1 REQUIRED)
tamp_add_plugin(blank_columns blank_columns.cc)
