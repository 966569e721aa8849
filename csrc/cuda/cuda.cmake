# Adds the CUDA kernels to _C. With WPTFAST_CUDA=AUTO, a missing or unusable nvcc leaves them out.
set(default_architectures 7.5 8.0 9.0+PTX)

# Turns entries such as 8.6 or 9.0+PTX into CMake's form. Container images list architectures that this nvcc or these
# kernels cannot serve, so those are passed over.
function(usable_architectures result listed)
  execute_process(COMMAND ${WPTFAST_NVCC} --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[^; \t\r\n]+" entries "${listed}")
  set(usable "")
  foreach(entry IN LISTS entries)
    string(REGEX REPLACE "[.af]|\\+PTX" "" number "${entry}")
    if(NOT number GREATER_EQUAL 70 OR NOT known MATCHES "compute_${number}[\r\n]")
      message(WARNING "Not building for the CUDA architecture ${entry}")
    elseif(entry MATCHES "PTX$")
      list(APPEND usable ${number})
    else()
      list(APPEND usable ${number}-real)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES usable)
  set(${result} "${usable}" PARENT_SCOPE)
endfunction()

find_program(WPTFAST_NVCC NAMES $ENV{CUDACXX} nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
elseif(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER $ENV{CUDAHOSTCXX})
endif()

set(probe_failed TRUE)
set(probe_output "nvcc was not found")
if(WPTFAST_NVCC)
  # enable_language() stops the build if nvcc is too old for C++20 or for the host compiler, so ask first.
  execute_process(
    COMMAND ${WPTFAST_NVCC} -std=c++20 -ccbin ${CMAKE_CUDA_HOST_COMPILER} -w -x cu -c ${CMAKE_CURRENT_LIST_DIR}/plan.h
            -o ${CMAKE_CURRENT_BINARY_DIR}/nvcc_probe.o
    RESULT_VARIABLE probe_failed OUTPUT_VARIABLE probe_output ERROR_VARIABLE probe_output)
endif()
if(probe_failed AND WPTFAST_CUDA STREQUAL "AUTO")
  message(STATUS "Building without the CUDA kernels: ${probe_output}")
  return()
elseif(probe_failed)
  message(FATAL_ERROR "WPTFAST_CUDA is ${WPTFAST_CUDA}, but the CUDA kernels cannot be built: ${probe_output}")
endif()

usable_architectures(CMAKE_CUDA_ARCHITECTURES "$ENV{TORCH_CUDA_ARCH_LIST}")
if(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE report ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" visible "${report}")
  list(TRANSFORM visible APPEND +PTX)
  usable_architectures(CMAKE_CUDA_ARCHITECTURES "${visible}")
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  usable_architectures(CMAKE_CUDA_ARCHITECTURES "${default_architectures}")
endif()
message(STATUS "CUDA architectures: ${CMAKE_CUDA_ARCHITECTURES}")

set(CMAKE_CUDA_COMPILER ${WPTFAST_NVCC})
enable_language(CUDA)

set(cuda_options -Xcompiler=-Wall,-Wextra)
if(WPTFAST_WERROR)
  list(APPEND cuda_options --Werror=all-warnings -Xcompiler=-Werror)
endif()
target_sources(_C PRIVATE ${CMAKE_CURRENT_LIST_DIR}/wpt.cu)
target_compile_definitions(_C PRIVATE WPTFAST_WITH_CUDA)
target_compile_options(_C PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")
# The static runtime loads the driver on first use, so the module imports on a machine that has none.
set_target_properties(_C PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
                                    CUDA_RUNTIME_LIBRARY Static)
