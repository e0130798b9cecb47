// Debian's VART headers include this file but do not ship it.
#pragma once
#define VART_BUFFER_OBJECT_DLLSPEC
