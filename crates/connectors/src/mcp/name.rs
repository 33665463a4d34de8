//! Names for MCP tools that every provider accepts.

use std::collections::HashSet;

const LONGEST: usize = 64;
const HASH_DIGITS: usize = 8;

/// `mcp__SERVER__TOOL`. One that had to change ends in a hash of the original, so that it means
/// the same tool at every start. Gives `None` for a tool that is listed twice.
pub(super) fn unique(server: &str, tool: &str, taken: &mut HashSet<String>) -> Option<String> {
    let plain = format!("mcp__{server}__{tool}");
    let mut name = valid(&plain);
    // Server `a__b` with tool `c` is not server `a` with tool `b__c`.
    if name != plain || name.len() > LONGEST || server.contains("__") || server.ends_with('_') {
        let hash = blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex();
        // The tool's name tells the model more than the server's.
        name = format!("mcp__{:.20}__{}", valid(server), valid(tool));
        name.truncate(LONGEST - HASH_DIGITS - 1);
        name = format!("{name}_{}", &hash[..HASH_DIGITS]);
    }
    taken.insert(name.clone()).then_some(name)
}

fn valid(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
