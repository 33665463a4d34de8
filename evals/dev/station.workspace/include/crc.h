#pragma once
#include <stdint.h>

uint16_t crc16_update(uint16_t crc, uint8_t byte);
