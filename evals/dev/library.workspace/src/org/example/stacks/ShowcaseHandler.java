package org.example.stacks;

public final class ShowcaseHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM accessions ORDER BY created_at DESC");
    }
}
