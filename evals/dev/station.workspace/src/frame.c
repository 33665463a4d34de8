#include "crc.h"

uint16_t frame_trailer(const uint8_t *bytes, int length)
{
    uint16_t crc = 0xFFFF;
    while (length--)
        crc = crc16_update(crc, *bytes++);
    return crc;
}
