plugins {
    alias(libs.plugins.android.application) apply false
    alias(libs.plugins.android.library) apply false
    // Raises the Android plugin's built-in Kotlin to one that can read LiteRT's classes.
    alias(libs.plugins.kotlin.jvm) apply false
}
