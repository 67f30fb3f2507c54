//! The order of devices in which neighbours, who exchange halos, have the best links.

/// More devices keep the order in which they are listed: the search doubles with each.
const MOST_SEARCHED: usize = 16;
/// A copy through the host is worse than any number of slow links.
const NO_LINK: u32 = 1 << 16;

/// `link` gives the rank of the link to one device from another. Of equal orders, the listed one wins.
pub(crate) fn neighbours(count: usize, link: impl Fn(usize, usize) -> Option<u32>) -> Vec<usize> {
    if !(3..=MOST_SEARCHED).contains(&count) {
        return (0..count).collect();
    }
    let one_way = |to, from| {
        if to == from {
            0
        } else {
            link(to, from).map_or(NO_LINK, |rank| rank.min(255))
        }
    };
    let both_ways = |a| (0..count).map(|b| one_way(a, b) + one_way(b, a)).collect();
    let costs: Vec<Vec<u32>> = (0..count).map(both_ways).collect();
    let members = |set: usize| (0..count).filter(move |device| set >> device & 1 != 0);
    // For each set of devices and each of them, the cheapest path through the set from that one.
    let mut cheapest = vec![0; count << count];
    for set in 1..1 << count {
        for first in members(set) {
            let rest = set ^ 1 << first;
            let paths =
                members(rest).map(|next| costs[first][next] + cheapest[rest * count + next]);
            cheapest[set * count + first] = paths.min().unwrap_or(0);
        }
    }
    let mut order = Vec::<usize>::new();
    let mut rest = (1 << count) - 1;
    let cost = |order: &[usize], rest, next: usize| {
        order.last().map_or(0, |&last| costs[last][next]) + cheapest[rest * count + next]
    };
    while let Some(next) = members(rest).min_by_key(|&next| cost(&order, rest, next)) {
        order.push(next);
        rest ^= 1 << next;
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linked(pairs: &[(usize, usize)]) -> impl Fn(usize, usize) -> Option<u32> {
        move |a, b| (pairs.contains(&(a, b)) || pairs.contains(&(b, a))).then_some(0)
    }

    #[test]
    fn a_chain_of_links_is_found() {
        assert_eq!(
            neighbours(4, linked(&[(0, 2), (2, 1), (0, 3)])),
            [1, 2, 0, 3]
        );
        assert_eq!(neighbours(4, linked(&[(0, 2), (1, 3)])), [0, 2, 1, 3]);
    }

    #[test]
    fn faster_links_and_those_in_both_directions_come_first() {
        let ranked = |a: usize, b: usize| Some(if a + b == 1 { 3 } else { 1 });
        assert_eq!(neighbours(3, ranked), [0, 2, 1]);
        assert_eq!(
            neighbours(3, |to, from| ((to, from) != (1, 0)).then_some(0)),
            [0, 2, 1]
        );
    }

    #[test]
    fn equal_links_keep_the_listed_order() {
        for link in [None, Some(0)] {
            assert_eq!(neighbours(8, |_, _| link), Vec::from_iter(0..8));
        }
    }
}
