//! A strict, scripted provider on loopback for the tests of Windlass.
