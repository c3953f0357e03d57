//! Searching a table whose values are spread about evenly.

/// `items.partition_point(is_before)`, found by stepping outwards from `guess`. On a large table
/// that touches a few neighbouring cache lines, where halving would touch a dozen cold ones.
pub fn partition_point_near<T>(items: &[T], guess: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let mut low = guess.min(items.len());
    let mut high = low;
    let mut step = 1;
    while low > 0 && !is_before(&items[low - 1]) {
        high = low - 1;
        low = low.saturating_sub(step);
        step *= 4;
    }
    while items.get(high).is_some_and(&is_before) {
        low = high + 1;
        high = items.len().min(high + step);
        step *= 4;
    }
    low + items[low..high].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_guess_gives_the_partition_point() {
        for len in 0..40 {
            let items: Vec<_> = (0..len).collect();
            for point in 0..=len {
                for guess in 0..len + 3 {
                    assert_eq!(partition_point_near(&items, guess, |&item| item < point), point);
                }
            }
        }
    }
}
