# Compiled once.
set(CPU_SOURCES dispatch.cpp wpt.cpp)
# Compiled once per instruction set.
set(CPU_KERNEL_SOURCES wpt_blocks.cpp)
