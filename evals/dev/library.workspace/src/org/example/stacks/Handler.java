package org.example.stacks;

public interface Handler {
    String get(Database db);
}
