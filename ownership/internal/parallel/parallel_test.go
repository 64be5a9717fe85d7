package parallel

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestEveryItemIsCalledOnceAndOnlyLimitAtATime(t *testing.T) {
	for _, length := range []int{0, 1, 2, 10} {
		synctest.Test(t, func(t *testing.T) {
			calls, release := make([]*atomic.Int32, length), make(chan struct{})
			for i := range calls {
				calls[i] = new(atomic.Int32)
			}
			go Each(calls, 3, func(count *atomic.Int32) {
				count.Add(1)
				<-release
			})
			synctest.Wait()
			for i, count := range calls {
				assert.Equal(t, i < 3, count.Load() == 1, "item %d of %d", i, length)
			}
			close(release)
			synctest.Wait()
			for _, count := range calls {
				assert.EqualValues(t, 1, count.Load())
			}
		})
	}
}

func TestPanicReachesTheCallerWithItsStackAfterTheOtherCalls(t *testing.T) {
	var finished atomic.Int32
	defer func() {
		assert.Regexp(t, `(?s)^broken\n.*parallel_test\.go`, recover())
		assert.EqualValues(t, 3, finished.Load())
	}()
	Each([]bool{false, true, false, false}, 2, func(breaks bool) {
		if breaks {
			panic("broken")
		}
		finished.Add(1)
	})
}
