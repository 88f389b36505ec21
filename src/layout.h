// The byte offsets on which the assembly and C++ agree.
#pragma once

// In a Route.
#define SEMBLAS_ROUTE_FIRST_CALLER 0
#define SEMBLAS_ROUTE_CALLER_BYTES 8
#define SEMBLAS_ROUTE_LIMIT 16
#define SEMBLAS_ROUTE_TARGET 24
#define SEMBLAS_ROUTE_NEXT 32

// In a Frame, after the integer registers.
#define SEMBLAS_FRAME_FLOATS 64
#define SEMBLAS_FRAME_RESULT 128
#define SEMBLAS_FRAME_STACK 136
#define SEMBLAS_FRAME_CALLER 144
#define SEMBLAS_FRAME_BYTES 152

#if defined(__x86_64__)
#define SEMBLAS_INTEGER_REGISTERS 6
#elif defined(__aarch64__)
#define SEMBLAS_INTEGER_REGISTERS 8
#else
#error "semblas runs on x86-64 and aarch64; src/assembly.inc is all that another machine needs"
#endif
