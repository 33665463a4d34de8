#pragma once
#include <stdint.h>

uint16_t hal_read(int channel);
void hal_send(const uint8_t *bytes, int length);
void hal_sleep(int seconds);
void hal_reset_after(int seconds);
