//! Maps and sets that a loop only reads.

use crate::harness::*;
use hetacc::offload;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[offload]
fn hashed(keys: &[i32], prices: &HashMap<i32, f64>, banned: &HashSet<i32>, out: &mut [f64]) {
    for (key, out) in keys.iter().zip(out) {
        if !banned.contains(key) {
            *out = prices
                .get(key)
                .copied()
                .unwrap_or_else(|| prices.values().take(5).sum());
        }
    }
}

#[offload]
fn sorted(keys: &[i32], ranks: &BTreeMap<i64, u64>, sets: &[BTreeSet<u8>], out: &mut [u64]) {
    for (i, &key) in keys.iter().enumerate() {
        let small = u64::from(sets[i % sets.len()].contains(&(key as u8)));
        out[i] = ranks.get(&key.into()).map_or(small, |rank| rank + small);
    }
}

#[test]
fn maps_of_numbers_are_read_on_a_device() {
    let keys = integers(500, 1);
    for len in [0, 3, 1500] {
        let known = integers(len, 2);
        let prices = HashMap::from_iter(known.iter().map(|&key| (key, f64::from(key) / 8.0)));
        let banned = HashSet::from_iter(known.iter().map(|key| key / 2));
        same(|| filled(0.0, 500, |out| hashed(&keys, &prices, &banned, out)));
        let ranks = BTreeMap::from_iter(known.iter().map(|&key| key.into()).zip(0..));
        let sets = [
            BTreeSet::new(),
            known.iter().map(|&key| key as u8).collect(),
        ];
        same(|| filled(0, 500, |out| sorted(&keys, &ranks, &sets, out)));
    }
}

#[offload]
fn scores(
    words: &[String],
    vectors: &HashMap<String, Vec<f32>>,
    aliases: &BTreeMap<String, String>,
    out: &mut [f32],
) {
    for (word, out) in words.iter().zip(out) {
        *out = vectors.get(word).map_or(0.0, |vector| vector.iter().sum());
        *out += aliases.get(word).map_or(0, |alias| alias.as_bytes()[1]) as f32;
    }
}

#[test]
fn their_keys_and_values_may_own_data() {
    let names = |seed| {
        Vec::from_iter(
            indices(300, 400, seed)
                .iter()
                .map(|number| format!("w{number}")),
        )
    };
    let mut vectors = HashMap::from_iter(
        names(1)
            .into_iter()
            .map(|name| (name.clone(), singles(name.len(), 2))),
    );
    // A bucket that has been emptied keeps a pointer that is no longer valid.
    vectors.retain(|name, _| !name.ends_with('3'));
    let aliases = BTreeMap::from_iter(names(2).into_iter().zip(names(3)));
    same(|| filled(0.0, 300, |out| scores(&names(4), &vectors, &aliases, out)));
}
