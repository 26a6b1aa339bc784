package config

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

const hashLength = 16

// publicHash is the same in every process. It may be stored, so data must hold no secret.
func publicHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:hashLength])
}

// processKey is random in each process, so that a private hash cannot be used to guess a password.
var processKey = []byte(rand.Text())

// privateHash is for data that holds secrets. Its result can be compared only within this process.
func privateHash(data []byte) string {
	hash := hmac.New(sha256.New, processKey)
	hash.Write(data)
	return hex.EncodeToString(hash.Sum(nil)[:hashLength])
}
