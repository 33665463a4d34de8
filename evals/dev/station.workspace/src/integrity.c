#include "crc.h"

uint16_t crc16_update(uint16_t crc, uint8_t byte)
{
    crc ^= byte;
    for (int i = 0; i < 8; i++)
        crc = crc & 1 ? (crc >> 1) ^ 0xA001 : crc >> 1;
    return crc;
}
