// Package cursor reads the rows of a keyed dataset that have not been read before.
//
// The cursor is the highest key read. Asking for "key > cursor" is not enough, because a transaction can take a key and
// commit after a higher one was read. So each refresh also reads the recent keys again, and the NULL keys, and passes
// on only the rows that it has not seen.
//
// # Words
//
//   - A key is unsettled while a late row may still arrive with it. Reading such keys again is a recheck.
//   - The floor is the lowest unsettled key. The unsettled keys run from there up to the cursor.
//   - A fingerprint is what is stored of a row that was read, to recognise it by. Its group is a hash of the columns
//     that identify the row, and its exact hash, if it has one, covers all the row's values.
//   - A rank is an int64 that stands for a key's place in the order of keys. See [Key].
//
// # An example
//
// The key is an id, and lookback is an hour. At 10:00 the source has the ids 5 and 7, while the transaction that
// inserts 6 is still open.
//
//	refresh  source has  asks for  passes on  cursor  floor  fingerprints
//	10:00    5 7         all       5 7        7       none   5 7
//	10:30    5 6 7 9     all       6 9        9       none   5 6 7 9
//	11:00    5 6 7 9     all                  9       7      5 6 7 9
//	11:30    5 6 7 9     id >= 7              9       9      6 9
//
// The first refresh leaves a [Mark], "the cursor was 7 at 10:00", and the second one leaves "the cursor was 9 at
// 10:30". When a mark is an hour old, the floor rises to its key. Fingerprints are stored in chunks, here one for 5 and
// 7 and one for 6 and 9. A chunk is dropped when it lies wholly below the floor.
//
// A time key needs no marks, since it tells the time itself. If the highest key is 10:30, the floor is 09:30. If
// nothing then arrives for an hour, those rows are rechecked only once a day, until a new row arrives.
//
// If the source lists its open transactions, the floor also waits for them. Had the transaction with id 6 stayed open
// until 14:00, the floor would not have risen before then. See [Waiting].
//
// # Large loads
//
// Rechecking millions of rows in every refresh would be slow. If more rows are unsettled than the [Limits] allow, a
// refresh rechecks only from the top, which is a key some 10,000 rows below the cursor. When lookback has passed, one
// refresh rechecks from the floor again. The floor rises only in such a refresh, which has rechecked everything above
// it.
//
// # The parts
//
// A [Tracker] takes one refresh from one [Position] to the next, with these helpers:
//
//	reader     chooses the queries
//	filter     picks the unseen rows out of their results
//	scheme     makes a row's fingerprint
//	ledger     loads and stores the fingerprints
//	highWater  notes the highest key
//	settler    works out the next Position
package cursor
