#pragma once

#define KT_VERSION "0.1.0"
