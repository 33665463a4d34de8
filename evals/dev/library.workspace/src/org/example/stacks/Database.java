package org.example.stacks;

public interface Database {
    String json(String query);
}
